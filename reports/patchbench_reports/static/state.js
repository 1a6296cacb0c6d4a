// The view lives in the URL's fragment. Controls write to it, and whatever watches a key follows.

const watchers = [];
let view = new URLSearchParams(location.hash.slice(1));

function refresh() {
  for (const watcher of watchers) watcher();
}

/** The keys that begin with `prefix`. An empty value is the default, and stays out of the URL. */
function scope(prefix) {
  const get = (key) => view.get(prefix + key) ?? "";
  return {
    get,
    set(changes) {
      for (const [key, value] of Object.entries(changes)) {
        if (value) view.set(prefix + key, value);
        else view.delete(prefix + key);
      }
      refresh();
      // Last, since Safari and Firefox throw if the address changes too often, as under a held key.
      history.replaceState(null, "", `#${view}`);
    },
    /** Call `follow` now, and whenever one of `keys` changes. */
    watch(keys, follow) {
      let seen;
      const watcher = () => {
        const now = JSON.stringify(keys.map(get));
        if (now === seen) return;
        seen = now;
        follow();
      };
      watchers.push(watcher);
      watcher();
    },
  };
}

addEventListener("hashchange", () => {
  view = new URLSearchParams(location.hash.slice(1));
  refresh();
});

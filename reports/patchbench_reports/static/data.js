// Reading the page's data, and making elements. Text only ever enters the page as text.

const ARRAYS = { f4: Float32Array, f8: Float64Array, i2: Int16Array, i4: Int32Array, u1: Uint8Array };
const widgets = {};

const one = (root, selector) => root.querySelector(selector);
const all = (root, selector) => [...root.querySelectorAll(selector)];

function dataOf(element) {
  const script = one(element, ":scope > script");
  return script && JSON.parse(script.textContent, (_, value) => (value?.$array ? unpacked(value) : value));
}

function unpacked({ $array, bytes }) {
  const text = atob(bytes);
  const buffer = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) buffer[at] = text.charCodeAt(at);
  return new ARRAYS[$array](buffer.buffer);
}

/** One row of what `quantised` stored. */
function rowOf({ scales, steps }, row) {
  const width = steps.length / scales.length;
  return Array.from(steps.subarray(row * width, (row + 1) * width), (step) => step * scales[row]);
}

function make(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) if (value != null) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

/** Three decimals, with an exact half going to the even digit as it does in Python. */
function fixed(value) {
  const half = Math.abs(value * 16) % 2 === 1;
  return (half ? (2 * Math.round(value * 500)) / 1000 : value).toFixed(3);
}

const signed = (value) => (value < 0 ? "−" : "+") + fixed(Math.abs(value));
const thousands = (count) => count.toLocaleString("en");

function save(name, suffix, text) {
  const stem = name
    .toLowerCase()
    .replace(/[^\p{L}\p{N}]+/gu, "-")
    .replace(/^-|-$/g, "")
    .slice(0, 120);
  const href = URL.createObjectURL(new Blob([text], { type: "application/octet-stream" }));
  make("a", { href, download: `${stem || "report"}.${suffix}` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

"""The built-in sections. `patchbench.sections` describes what they are given and what they return."""

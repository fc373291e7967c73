"""Setting a project up: `init`, `bootstrap` and `doctor`."""

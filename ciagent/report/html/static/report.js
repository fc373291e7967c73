"use strict";
// The chosen list, the search and the open rows are kept in the address, for Back and for a reload.
const arrivedWith = new URLSearchParams(location.search);
const remember = (fields) => {
  if (!/^(https?|file):$/.test(location.protocol)) return; // a notebook's frame has no address
  const url = new URL(location.href);
  for (const [name, value] of Object.entries(fields)) {
    if (value) url.searchParams.set(name, value);
    else url.searchParams.delete(name);
  }
  if (url.href !== location.href) history.replaceState(null, "", url);
};

// The words and the quoted phrases of a search, as patterns.
const patternsOf = (typed) =>
  [...typed.matchAll(/["“”]([^"“”]*)["“”]|([^\s"“”]+)/g)]
    .map(([, phrase, word]) => (phrase ?? word).trim().replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"))
    .filter(Boolean)
    .map((term) => new RegExp(term.replace(/\s+/g, "\\s+"), "gi"));

// An element's text and the nodes that hold it, without the words on buttons.
const textIn = (element) => {
  const walker = document.createTreeWalker(element, NodeFilter.SHOW_TEXT);
  const [nodes, starts] = [[], []];
  let text = "";
  for (let node; (node = walker.nextNode()); ) {
    if (node.parentElement.closest("button, [role=group]")) continue;
    if (node.parentElement.matches("p, h3, figcaption") && !node.previousSibling) text += "\0";
    nodes.push(node);
    starts.push(text.length);
    text += node.data;
  }
  return { text, nodes, starts };
};

const markMatches = (elements, patterns) => {
  if (!CSS.highlights) return;
  const marks = new Highlight();
  for (const { text, nodes, starts } of patterns.length ? elements.map(textIn) : []) {
    for (const match of patterns.flatMap((pattern) => [...text.matchAll(pattern)])) {
      const [from, to] = [match.index, match.index + match[0].length];
      const first = starts.findLastIndex((start) => start <= from);
      const last = starts.findLastIndex((start) => start < to);
      const range = new Range();
      range.setStart(nodes[first], from - starts[first]);
      range.setEnd(nodes[last], to - starts[last]);
      marks.add(range);
    }
  }
  CSS.highlights.set("match", marks);
};

// Rows are numbered before the lists move them, and with those that wait in a template.
const rows = [document, ...[...document.querySelectorAll("[data-rest]")].map((rest) => rest.content)]
  .flatMap((root) => [...root.querySelectorAll("details")])
  .filter((row) => !row.open);
const MAX_REMEMBERED_ROWS = 100;
for (const number of arrivedWith.get("open")?.split(".") ?? []) {
  if (rows[number]) rows[number].open = true;
}
document.addEventListener(
  "toggle",
  () => {
    const open = rows.flatMap((row, number) => (row.open ? [number] : []));
    remember({ open: open.slice(0, MAX_REMEMBERED_ROWS).join(".") });
  },
  true,
);

// Filters and pages the lists. It moves elements that the templates drew, and never parses text.
document.querySelectorAll("[data-browser]").forEach((browser, number) => {
  const MORE = 50;
  const field = (name) => (number ? `${name}${number}` : name);
  const part = (name) => browser.querySelector(`[data-${name}]`);
  const [list, search, heading, more] = ["items", "search", "heading", "more"].map(part);
  const buttons = [...browser.querySelectorAll("[data-list]")];
  const items = [...list.children, ...part("rest").content.children];
  const first = Number(list.dataset.first);
  const texts = new Map();
  const usual = buttons.find((button) => button.getAttribute("aria-pressed") === "true");
  const named = (button) => button.dataset.list === arrivedWith.get(field("list"));
  let chosen = buttons.find((button) => named(button) && !button.disabled) ?? usual;
  let isPicked = Boolean(chosen) && named(chosen);
  let [matching, patterns] = [[], []];

  const textOf = (item) => {
    if (!texts.has(item)) texts.set(item, textIn(item).text);
    return texts.get(item);
  };

  const show = (count) => {
    const shown = Math.min(count, matching.length);
    for (const item of matching.slice(list.children.length, shown)) list.append(item);
    more.hidden = shown === matching.length;
    const [some, all] = [shown, matching.length].map((n) => n.toLocaleString("en"));
    const size = Number(chosen?.dataset.size);
    let status = !shown ? "Nothing matches." : more.hidden ? "" : `Showing ${some} of ${all}.`;
    if (!search?.value && size > matching.length) {
      status += ` This page holds ${all} of the ${size.toLocaleString("en")}.`;
    }
    part("status").textContent = status;
    markMatches([...list.children], patterns);
    remember({
      [field("list")]: isPicked && chosen.dataset.list,
      [field("find")]: search?.value,
      [field("shown")]: shown > first && shown,
    });
  };

  const filter = (count = first) => {
    const key = chosen?.dataset.list;
    patterns = patternsOf(search?.value ?? "");
    matching = items.filter(
      (item) =>
        (!key || ` ${item.getAttribute("data-in")} `.includes(` ${key} `)) &&
        patterns.every((pattern) => textOf(item).search(pattern) >= 0),
    );
    for (const button of buttons) button.setAttribute("aria-pressed", button === chosen);
    if (heading && chosen) heading.textContent = chosen.dataset.title;
    list.replaceChildren();
    show(count);
  };

  for (const button of buttons) {
    button.addEventListener("click", () => {
      [chosen, isPicked] = [button, true];
      filter();
      heading?.scrollIntoView({ block: "nearest" });
    });
  }
  search?.addEventListener("input", () => filter());
  more.addEventListener("click", () => {
    const next = matching[list.children.length];
    show(list.children.length + MORE);
    // The keyboard goes on from the first new item, not from the end of the list.
    next.tabIndex = -1;
    next.focus({ preventScroll: true });
  });
  if (search) search.value = arrivedWith.get(field("find")) ?? "";
  filter(Math.max(first, Number(arrivedWith.get(field("shown"))) || 0));

  const linked = matching.findIndex((item) => item.id && `#${item.id}` === location.hash);
  if (linked >= 0) {
    show(Math.max(list.children.length, linked + MORE));
    matching[linked].tabIndex = -1;
    matching[linked].focus();
  }
});

// On a narrow screen, each row of a table that does not fit becomes a block of named values.
for (const table of document.querySelectorAll(".scroll > table:has(thead):not(.listing)")) {
  const names = [...table.tHead.rows[0].cells].map((cell) => cell.textContent);
  for (const cell of table.querySelectorAll("tbody :is(th, td)")) {
    cell.dataset.name = names[cell.cellIndex];
  }
  const frame = table.parentElement;
  let width;
  new ResizeObserver(() => {
    if (width === (width = frame.clientWidth)) return;
    requestAnimationFrame(() => {
      table.classList.remove("stacked");
      table.classList.toggle("stacked", frame.scrollWidth > frame.clientWidth);
    });
  }).observe(frame);
}

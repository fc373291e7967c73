"use strict";
// Filters and pages the lists. It moves elements that the templates drew, and never parses text.
for (const browser of document.querySelectorAll("[data-browser]")) {
  const MORE = 50;
  const part = (name) => browser.querySelector(`[data-${name}]`);
  const [list, search, heading, more] = ["items", "search", "heading", "more"].map(part);
  const buttons = [...browser.querySelectorAll("[data-list]")];
  const items = [...list.children, ...part("rest").content.children];
  const first = Number(list.dataset.first);
  const texts = new Map();
  let chosen = buttons.find((button) => button.getAttribute("aria-pressed") === "true");
  let matching = [];

  const textOf = (item) => {
    if (!texts.has(item)) texts.set(item, item.textContent.toLowerCase());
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
  };

  const filter = () => {
    const key = chosen?.dataset.list;
    const words = (search?.value ?? "").toLowerCase().split(/\s+/).filter(Boolean);
    matching = items.filter(
      (item) =>
        (!key || ` ${item.getAttribute("data-in")} `.includes(` ${key} `)) &&
        words.every((word) => textOf(item).includes(word)),
    );
    for (const button of buttons) button.setAttribute("aria-pressed", button === chosen);
    if (heading && chosen) heading.textContent = chosen.dataset.title;
    list.replaceChildren();
    show(first);
  };

  for (const button of buttons) {
    button.addEventListener("click", () => {
      chosen = button;
      filter();
      heading?.scrollIntoView({ block: "nearest" });
    });
  }
  search?.addEventListener("input", filter);
  more.addEventListener("click", () => {
    const next = matching[list.children.length];
    show(list.children.length + MORE);
    // The keyboard goes on from the first new item, not from the end of the list.
    next.tabIndex = -1;
    next.focus({ preventScroll: true });
  });
  filter();

  const linked = matching.findIndex((item) => item.id && `#${item.id}` === location.hash);
  if (linked >= 0) {
    show(Math.max(first, linked + MORE));
    matching[linked].tabIndex = -1;
    matching[linked].focus();
  }
}

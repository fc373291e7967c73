
// The UI's additions to report.js.
const all = (selector, within = document) => [...within.querySelectorAll(selector)];

for (const select of all("[data-submits]")) {
  // Arrow keys change a closed list at each press, so the keyboard submits with the button.
  let byPointer = false;
  select.addEventListener("pointerdown", () => (byPointer = true));
  select.addEventListener("keydown", () => (byPointer = false));
  select.addEventListener("change", () => byPointer && select.form.requestSubmit());
}

for (const button of all("[data-back]")) {
  button.hidden = !document.referrer;
  button.addEventListener("click", () => history.back());
}

for (const button of all("[data-tick-all]")) {
  const boxes = all(`[name=${button.dataset.tickAll}]`);
  button.hidden = boxes.length < 2;
  button.addEventListener("click", () => {
    const checked = boxes.some((box) => !box.checked);
    for (const box of boxes) box.checked = checked;
  });
}

for (const watch of all("[data-watch]")) {
  const [bar, count] = all("progress, [data-count]", watch);
  const poll = async () => {
    const reply = await fetch("/simulation/progress").catch(() => null);
    if (!reply?.ok) return (count.textContent = "`ciagent ui` no longer answers.");
    const state = await reply.json();
    if (!state.running) return location.replace("/simulation");
    if (state.stage) {
      Object.assign(bar, { max: state.total, value: state.done });
      count.textContent = `${state.done} of ${state.total} ${state.stage}`;
    } else if (state.run_id) count.textContent = "The first conversations are under way";
    setTimeout(poll, 300);
  };
  poll();
}

// The next answer shows at once, and the labels follow one by one. If one cannot be saved, the page
// goes back to it and drops those after it, so that nothing looks saved that is not.
for (const labeller of all("[data-labeller]")) {
  const part = (name) => labeller.querySelector(`[data-${name}]`);
  const cards = all("[data-id]", labeller);
  const buttons = all("[data-key]", labeller);
  const bar = labeller.querySelector("progress");
  const earlier = cards.filter((card) => card.dataset.label).length;
  const unsaved = [];
  let at = earlier;

  const show = () => {
    cards.forEach((card, place) => (card.hidden = place !== at));
    part("end").hidden = at < cards.length || unsaved.length > 0;
    for (const button of buttons) {
      button.disabled = "undo" in button.dataset ? at === 0 : at === cards.length;
    }
    const from = Math.min(at, earlier);
    Object.assign(bar, { max: cards.length - from || 1, value: at < cards.length ? at - from : 1e9 });
    const left = at < cards.length ? `${cards.length - at} left` : "None left";
    part("count").textContent = `${left} · ${unsaved.length ? "saving" : "all saved"}`;
  };

  const save = async () => {
    while (unsaved.length) {
      const { card, label, from } = unsaved[0];
      const fields = { id: card.dataset.id, name: labeller.dataset.name, label: label || "none" };
      const request = { method: "POST", body: new URLSearchParams(fields) };
      const reply = await fetch("/label", request).catch(() => null);
      part("trouble").hidden = Boolean(reply?.ok);
      if (reply?.ok) unsaved.shift();
      else {
        for (const { card, was } of unsaved.splice(0).reverse()) card.dataset.label = was;
        at = from;
        part("trouble").textContent = `That was not saved. ${await whyNot(reply)}`;
      }
      show();
    }
  };

  const whyNot = async (reply) => {
    if (!reply) return "Is `ciagent ui` still running?";
    const page = new DOMParser().parseFromString(await reply.text(), "text/html");
    return (page.querySelector("[role=alert] h1") ?? page.body).textContent;
  };

  const press = (button) => {
    const [from, undoing] = [at, "undo" in button.dataset];
    const card = cards[undoing ? --at : at++];
    const [was, label] = [card.dataset.label, undoing ? "" : button.dataset.gives];
    card.dataset.label = label;
    if (label !== was && unsaved.push({ card, label, was, from }) === 1) save();
    show();
    if (labeller.getBoundingClientRect().top < 0) labeller.scrollIntoView();
  };

  for (const button of buttons) button.addEventListener("click", () => press(button));
  addEventListener("keydown", (event) => {
    const isPlain = !(event.repeat || event.ctrlKey || event.metaKey || event.altKey);
    if (!isPlain || event.target.matches("input, select")) return;
    buttons.find((button) => button.dataset.key === event.key.toLowerCase())?.click();
  });
  addEventListener("beforeunload", (event) => unsaved.length && event.preventDefault());
  show();
}

// Last, so that it knows whether the labeller has objected to leaving.
for (const notice of all("[data-waiting]")) {
  let timer;
  addEventListener("beforeunload", (event) => {
    if (!event.defaultPrevented) timer = setTimeout(() => (notice.hidden = false), 1500);
  });
  addEventListener("pagehide", () => {
    clearTimeout(timer);
    notice.hidden = true;
  });
}

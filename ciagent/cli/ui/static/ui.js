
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

for (const section of all("[data-marks-search]")) {
  markMatches([section], patternsOf(arrivedWith.get("q") ?? ""));
}

for (const link of all("[data-reload]")) {
  link.addEventListener("click", (event) => {
    event.preventDefault();
    location.reload();
  });
}

// The second click of a double click would act on whatever has taken the place of the first one's
// target, such as the next answer. A key that is held down would do the same.
const ACTS_ONCE = "form[method=post] button, [data-rating] button, [data-labeller] .keys button, [data-undo]";
for (const kind of ["click", "keydown"]) {
  const stopRepeat = (event) => {
    const isRepeat = event.detail > 1 || (event.repeat && event.key === "Enter");
    if (!isRepeat || !event.target.closest(ACTS_ONCE)) return;
    event.preventDefault();
    event.stopPropagation();
    if (event.detail) document.activeElement.blur();
  };
  addEventListener(kind, stopRepeat, true);
}

const pageIn = async (reply) => new DOMParser().parseFromString(await reply.text(), "text/html");

// Labels are sent one by one, in order. Each promise gives null, or the reason why it failed.
let sending = Promise.resolve();
let unsent = 0;
const saveLabel = ({ id, target }, { label, reason }, isWanted = () => true) => {
  const body = new URLSearchParams({ id, target, ...(label ? { label, note: reason } : { clear: 1 }) });
  const send = async () => {
    if (!isWanted()) return null;
    const reply = await fetch("/label", { method: "POST", body }).catch(() => null);
    if (reply?.ok) return null;
    const page = reply && (await pageIn(reply));
    const why = page ? (page.querySelector("[role=alert] h1") ?? page.body).textContent : "";
    return `That was not saved. ${why || "Is `ciagent ui` still running?"}`;
  };
  unsent++;
  return (sending = sending.then(send).finally(() => unsent--));
};
addEventListener("beforeunload", (event) => unsent && event.preventDefault());

// The value of a label's button. An empty one stands for the score that was typed beside it.
const valueOf = (button) => {
  const score = button.parentElement.querySelector("[data-score]");
  return score ? score.reportValidity() && score.value : button.dataset.gives;
};

const showChoice = (within, label) => {
  for (const button of all("[data-gives]", within)) {
    button.setAttribute("aria-pressed", Boolean(label) && button.dataset.gives === label);
  }
  for (const score of all("[data-score]", within)) score.value = label;
};

// A label beside an answer, on any page. The buttons show it only once it is saved.
const rate = async (rating, label) => {
  const [note, status, clear] = ["[data-note]", "[role=status]", "[data-clear]"].map((selector) =>
    rating.querySelector(selector),
  );
  status.textContent = "Saving…";
  const given = { label, reason: label ? note.value : "" };
  const problem = await saveLabel(rating.dataset, given);
  status.textContent = problem ?? (label ? "Saved" : "Cleared");
  status.classList.toggle("unsaved", Boolean(problem));
  if (problem) return;
  Object.assign(rating.dataset, given);
  showChoice(rating, label);
  clear.disabled = !label;
  if (!label) note.value = "";
  for (const notice of all("[data-labels-changed]")) notice.hidden = false;
};
addEventListener("click", ({ target }) => {
  const button = target.closest("[data-rating] button");
  const label = button && ("clear" in button.dataset ? "" : valueOf(button) || null);
  if (label !== null) rate(button.closest("[data-rating]"), label);
});
addEventListener("change", ({ target }) => {
  const rating = target.closest("[data-rating]");
  if (!rating || !target.matches("[data-note]")) return;
  if (rating.dataset.label) rate(rating, rating.dataset.label);
  else rating.querySelector("[role=status]").textContent = "The note is saved with a label.";
});
addEventListener("keydown", ({ key, target }) => {
  if (key === "Enter" && target.matches("[data-score]")) target.nextElementSibling.click();
});

// In the queue, the next answer shows at once. If a label cannot be saved, the page goes back to it
// and drops those after it, so that nothing looks saved that is not.
for (const labeller of all("[data-labeller]")) {
  const part = (name) => labeller.querySelector(`[data-${name}]`);
  const cards = all("article", labeller);
  const bar = labeller.querySelector("progress");
  const total = Number(labeller.dataset.total);
  const labelled = () => cards.filter((card) => card.dataset.label);
  const onNoCard = Number(labeller.dataset.labelled) - labelled().length;
  const stateOf = ({ dataset: { label, reason } }) => ({ label, reason });
  const nextAfter = (place) => {
    const next = cards.findIndex((card, later) => later > place && !card.dataset.label);
    return next < 0 ? cards.length : next;
  };
  const unsaved = [];
  let at = nextAfter(-1);
  // The label that was given last, and what Undo puts back. After a reload that is not known.
  let last = labelled().length && { card: labelled().at(-1) };

  const showCounts = () => {
    const done = onNoCard + labelled().length;
    Object.assign(bar, { max: total, value: done });
    const saved = unsaved.length ? "saving" : "all saved";
    part("count").textContent = `${done} of ${total} labelled · ${saved}`;
    part("end").hidden = at < cards.length || unsaved.length > 0;
    part("end-title").textContent = done < total ? `${total - done} left` : "The queue is done";
    part("go-on").hidden = done === total;
    // Hidden without moving the buttons, which the pointer may be resting on.
    part("sharing")?.classList.toggle("settled", done > 0);
  };

  const goTo = (place) => {
    at = place;
    cards.forEach((card, number) => (card.hidden = number !== at));
    const { label, reason } = cards[at] ? stateOf(cards[at]) : { label: "", reason: "" };
    showChoice(labeller, label);
    part("note").value = reason;
    for (const control of all(".keys :is(button, input)", labeller)) control.disabled = !cards[at];
    part("previous").disabled = at === 0;
    part("last").hidden = !last;
    part("undo").hidden = !last?.was;
    if (last) {
      const { label, title } = last.card.dataset;
      part("last-text").textContent = `Last label: ${label}, for “${title}”`;
    }
    showCounts();
  };

  const give = async (place, given) => {
    const card = cards[place];
    const change = { card, was: stateOf(card) };
    Object.assign(card.dataset, given);
    unsaved.push(change);
    const problem = await saveLabel(card.dataset, given, () => unsaved.includes(change));
    if (!unsaved.includes(change)) return;
    part("trouble").hidden = !problem;
    part("trouble").textContent = problem;
    if (problem) {
      for (const { card, was } of unsaved.splice(0).reverse()) Object.assign(card.dataset, was);
      last = null;
      return goTo(place);
    }
    unsaved.shift();
    showCounts();
    if (!unsaved.length) showAgreement();
  };

  const showAgreement = async () => {
    const box = part("agreement");
    if (!box.open) return;
    const reply = await fetch(box.dataset.agreement).catch(() => null);
    const lines = reply ? all("h1, .lead li:first-child", await pageIn(reply)) : [];
    box.querySelector("[role=status]").textContent = lines.map((line) => line.textContent).join(". ");
  };
  part("agreement").addEventListener("toggle", showAgreement);

  const press = (button) => {
    if ("previous" in button.dataset) return goTo(at - 1);
    if ("skip" in button.dataset) return goTo(at + 1);
    if ("undo" in button.dataset) {
      const { card, was } = last;
      last = null;
      give(cards.indexOf(card), was);
      return goTo(cards.indexOf(card));
    }
    const label = valueOf(button);
    if (!label) return;
    last = { card: cards[at], was: stateOf(cards[at]) };
    give(at, { label, reason: part("note").value });
    goTo(nextAfter(at));
  };

  for (const button of all(".keys button, [data-undo]", labeller)) {
    button.addEventListener("click", (event) => {
      press(button);
      // After a click, Space should scroll the answer and not press the button again.
      if (event.detail) button.blur();
      if (labeller.getBoundingClientRect().top < 0) labeller.scrollIntoView();
    });
  }
  part("note").addEventListener("change", ({ target }) => {
    const { label } = cards[at].dataset;
    if (label) give(at, { label, reason: target.value });
  });
  addEventListener("keydown", (event) => {
    if (event.target === part("note") && event.key === "Enter") return event.target.blur();
    const isPlain = !(event.repeat || event.ctrlKey || event.metaKey || event.altKey);
    if (!isPlain || event.target.matches("input, select")) return;
    const hasKey = (button) => button.dataset.key === event.key.toLowerCase();
    all("[data-key]:not([hidden], [hidden] *)", labeller).find(hasKey)?.click();
  });
  goTo(at);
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

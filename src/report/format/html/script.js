// @ts-check
// Opens a cell's trials, filters the grid and keeps the reader's place. Text only ever enters the page as text nodes.

/**
 * @typedef {{ role: "check" | "mistake" | "source", title: string, truth: "true" | "false" | "unknown",
 *   because: string, matched: string | null }} Ruling
 * @typedef {{ kind: "context" | "user" | "agent" | "tool" | "gap", label: string, text: string, output?: string }} Step
 * @typedef {{ path: string, change: string, text: string | null }} ChangedFile
 * @typedef {{ figures: string[], remarks: string[], rulings: Ruling[], steps: Step[], files: ChangedFile[],
 *   omitted: number }} Detail
 * @typedef {{ id: string, address: string, review: string, outcome: "passed" | "failed" | "error",
 *   mistakes: number[], detail?: Detail }} Trial
 * @typedef {{ round: number, repeat: number, trials: (Trial | null)[] }} Round
 * @typedef {{ name: string, prompts: string[], rounds: Round[], unlisted: number }} Task
 * @typedef {{ arms: string[], compared: [number, number] | null, tasks: Task[] }} Run
 * @typedef {{ task: Task, round: Round, arms: number[] }} View
 * @typedef {(text: string, isCall: boolean) => (Node | string)[]} Marker
 */

/** Each ruling in a word, with its tone. */
const WORDS = {
  check: { true: ["check held", "good"], false: ["check failed", "bad"], unknown: ["check unknown", "unknown"] },
  mistake: { true: ["mistake made", "bad"], false: ["mistake avoided", "neutral"], unknown: ["mistake unknown", "unknown"] },
  source: { true: ["source checked", "good"], false: ["source unchecked", "neutral"], unknown: ["source unknown", "unknown"] },
};
const OUTCOME_TONES = { passed: "good", failed: "bad", error: "unknown" };

/** @param {string} id */
const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));
const dialog = /** @type {HTMLDialogElement} */ (document.querySelector("dialog"));
/** @type {Run} */
const run = JSON.parse(byId("trials").textContent ?? "");

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} className
 * @param {(Node | string)[]} children
 */
function make(tag, className, ...children) {
  const element = document.createElement(tag);
  if (className) element.className = className;
  element.append(...children);
  return element;
}

/**
 * A pattern for what a ruling matched. Where that was the whole word "14", it does not find "2014".
 * @param {Ruling} ruling
 */
function pattern({ matched, because }) {
  const literal = (matched ?? "").replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
  const word = `(?<!\\w)${literal}(?!\\w)`;
  return new RegExp(word).test(because) ? word : literal;
}

/**
 * The text, with what the rulings matched marked.
 * @param {string} text
 * @param {Ruling[]} rulings
 */
function marked(text, rulings) {
  const matching = rulings.filter((ruling) => ruling.matched?.trim());
  if (matching.length === 0) return [text];
  const tones = new Map(matching.map(({ matched, role, truth }) => [matched, WORDS[role][truth][1]]));
  const patterns = matching.map(pattern).sort((a, b) => b.length - a.length);
  const parts = text.split(new RegExp(`(${patterns.join("|")})`));
  return parts.map((part, index) => (index % 2 ? make("mark", tones.get(part) ?? "", part) : part));
}

/**
 * The line that a ruling quotes, if it is nothing but a quotation.
 * @param {Ruling} ruling
 */
const quotation = (ruling) => ruling.because.match(/^`(.*)`$/s)?.[1];

/**
 * @param {Ruling} ruling
 * @param {string} text
 */
function quotes(ruling, text) {
  const line = quotation(ruling)?.replace(/…$/, "");
  return line !== undefined && text.replace(/\s+/g, " ").includes(line);
}

/**
 * Marks a match only in the text that its ruling quotes, since the same word elsewhere decided nothing.
 * A ruling may quote a command without its quoting and redirections, so one that is found nowhere marks the calls.
 * @param {Detail} detail
 * @returns {Marker}
 */
function marker({ rulings, steps, files }) {
  const own = steps.filter(({ kind }) => kind === "agent" || kind === "tool");
  const texts = [...own, ...files].map(({ text }) => text ?? "");
  const unplaced = rulings.filter((ruling) => !texts.some((text) => quotes(ruling, text)));
  return (text, isCall) =>
    marked(text, [...rulings.filter((ruling) => quotes(ruling, text)), ...(isCall ? unplaced : [])]);
}

/** @param {Ruling} ruling */
function rulingRow(ruling) {
  const [word, tone] = WORDS[ruling.role][ruling.truth];
  const line = quotation(ruling);
  const because = make(line ? "code" : "small", "", ...marked(line || ruling.because, [ruling]));
  return make("div", "ruling", make("span", `signed ${tone}`, word), make("span", "", ruling.title), because);
}

/**
 * What the agent was given, with the lines marked that the other trial was not.
 * @param {string} text
 * @param {Trial | null | undefined} other
 */
function given(text, other) {
  const theirs = other?.detail?.steps.flatMap((step) => (step.kind === "context" ? step.text.split("\n") : []));
  const shared = new Set(theirs ?? text.split("\n"));
  const lines = text.split("\n").flatMap((line) => [shared.has(line) ? line : make("mark", "changed", line), "\n"]);
  const differs = lines.some((line) => typeof line !== "string");
  const summary = make("summary", "", `what the agent was given${differs ? ", with what differs marked" : ""}`);
  return make("details", "", summary, make("pre", "", ...lines));
}

/**
 * @param {Step} step
 * @param {Marker} mark
 * @param {Trial | null | undefined} other
 */
function stepRow({ kind, label, text, output }, mark, other) {
  const body = {
    context: () => [given(text, other)],
    user: () => [make("p", "", text)],
    agent: () => [make("p", "", ...mark(text, false))],
    tool: () => [make("pre", "", ...mark(text, true)), ...(output ? [make("pre", "", output)] : [])],
    gap: () => [],
  };
  return make("div", "step", make("small", "", label), ...body[kind]());
}

/**
 * @param {ChangedFile} file
 * @param {Marker} mark
 */
function fileRow({ path, change, text }, mark) {
  const content = text ? [make("pre", "", ...mark(text, false))] : [];
  return make("div", "step", make("small", "", `File ${change}`), make("code", "", path), ...content);
}

/**
 * What follows a trial's heading: its rulings, its transcript, and its files.
 * @param {Trial | null} trial
 * @param {Trial | null | undefined} other
 * @returns {Node[][]}
 */
function evidence(trial, other) {
  if (!trial) return [[make("p", "aside", "The run ended before this trial.")], [], []];
  const command = make("code", "", `dreamcheck show RUN ${trial.id}`);
  if (!trial.detail) return [[make("p", "aside", "This page had no room for its evidence. See ", command)], [], []];
  const { remarks, rulings, steps, files, omitted } = trial.detail;
  const mark = marker(trial.detail);
  const more = omitted ? `With ${omitted} more checks and files: ` : "In full: ";
  return [
    [...remarks.map((remark) => make("p", "", remark)), ...rulings.map(rulingRow)],
    steps.map((step) => stepRow(step, mark, other)),
    [...files.map((file) => fileRow(file, mark)), make("p", "aside", more, command)],
  ];
}

/**
 * An arm's name or, when there are others to choose from, a menu.
 * @param {View} view
 * @param {number} side
 */
function armName(view, side) {
  if (run.arms.length <= 2) return make("h3", "", run.arms[view.arms[side]]);
  const menu = make("select", "", ...run.arms.map((arm) => make("option", "", arm)));
  menu.ariaLabel = side ? "Second arm" : "First arm";
  menu.selectedIndex = view.arms[side];
  menu.addEventListener("change", () => {
    view.arms[side] = menu.selectedIndex;
    showRounds(view);
    showPair(view);
    dialog.querySelectorAll("select")[side].focus();
  });
  return menu;
}

/** @param {View} view */
function showPair(view) {
  const articles = view.arms.map((arm, side) => {
    const trial = view.round.trials[arm];
    const outcome = make("b", `signed ${trial ? OUTCOME_TONES[trial.outcome] : "neutral"}`, trial?.outcome ?? "not run");
    const figures = make("small", "", trial?.detail?.figures.join(" · ") ?? "");
    const review = trial && document.getElementById(trial.review);
    const links = review ? [Object.assign(make("a", "", "what changed in its notes"), { href: `#${review.id}` })] : [];
    const parts = evidence(trial, view.round.trials[view.arms[1 - side]]).map((rows) => make("div", "", ...rows));
    return make("article", "", make("div", "heading", armName(view, side), outcome, ...links, figures), ...parts);
  });
  byId("viewer-pair").replaceChildren(...articles);
  const shown = view.round.trials[view.arms[view.arms.length - 1]];
  const isUsual = view.arms.length < 2 || view.arms[0] === run.compared?.[0];
  if (shown) history.replaceState(history.state, "", `#${shown.address}${isUsual ? "" : `&beside=${view.arms[0]}`}`);
}

/** @param {Round} round */
const hasEvidence = (round) => round.trials.some((trial) => trial?.detail);

/**
 * Radio buttons, so that the arrow keys step through them.
 * @param {View} view
 */
function showRounds(view) {
  const choices = view.task.rounds.map((round) => {
    const name = round.repeat > 1 ? `${round.round}.${round.repeat}` : `${round.round}`;
    const outcomes = view.arms.map((arm) => round.trials[arm]?.outcome ?? "missing");
    const radio = Object.assign(make("input", ""), { type: "radio", name: "round", checked: round === view.round });
    radio.ariaLabel = `${name}: ${outcomes.map((outcome, side) => `${run.arms[view.arms[side]]} ${outcome}`).join(", ")}`;
    radio.addEventListener("change", () => {
      view.round = round;
      showPair(view);
    });
    const marks = outcomes.map((outcome) => make("i", outcome));
    return make("label", hasEvidence(round) ? "" : "brief", radio, make("span", "", name), ...marks);
  });
  byId("viewer-rounds").replaceChildren(...choices);
}

/**
 * The round that a cell stands for: one with its mistake, or its error, or else one in which the arms differ.
 * @param {Task} task
 * @param {number} arm
 * @param {number | null} mistake
 */
function tellingRound(task, arm, mistake) {
  /** @type {((trial: Trial, round: Round) => boolean)[]} */
  const wishes = [
    (trial) => mistake !== null && trial.mistakes.includes(mistake),
    (trial) => mistake === null && trial.outcome === "error",
    (trial, round) => sides(arm).some((side) => round.trials[side]?.outcome !== trial.outcome),
    () => true,
  ];
  const rounds = [...task.rounds.filter(hasEvidence), ...task.rounds];
  return wishes.flatMap((wish) => rounds.filter((round) => round.trials[arm] && wish(round.trials[arm], round)))[0];
}

/**
 * An arm beside the one that it is compared with.
 * @param {number} arm
 */
function sides(arm) {
  const { compared } = run;
  return compared ? [compared[0], arm === compared[0] ? compared[1] : arm] : [arm];
}

/**
 * The view that an address names, if the page lists its trial.
 * @param {string} hash
 * @returns {View | undefined}
 */
function viewAt(hash) {
  const wanted = new URLSearchParams(hash.slice(1));
  const address = new URLSearchParams({ trial: wanted.get("trial") ?? "" }).toString();
  const beside = Number(wanted.get("beside") ?? NaN);
  for (const task of run.tasks) {
    for (const round of task.rounds) {
      const arm = round.trials.findIndex((trial) => trial?.address === address);
      if (arm >= 0) return { task, round, arms: beside in run.arms ? [beside, arm] : sides(arm) };
    }
  }
  return undefined;
}

/** @param {View} view */
function show(view) {
  const { task } = view;
  byId("viewer-task").textContent = task.name;
  byId("viewer-prompts").replaceChildren(...task.prompts.map((prompt) => make("blockquote", "", prompt)));
  byId("viewer-unlisted").textContent = [
    !task.rounds.every(hasEvidence) ? "A dashed round has no evidence on this page." : "",
    task.unlisted ? `${task.unlisted} more are not listed.` : "",
  ].join(" ");
  showRounds(view);
  showPair(view);
  dialog.showModal();
  dialog.scrollTop = 0;
  /** @type {HTMLElement} */ (dialog.querySelector("input:checked")).focus();
}

const folds = [...document.querySelectorAll("details")];
const rememberFolds = () => history.replaceState({ open: folds.map((fold) => fold.open) }, "");
/** Whether the viewer was opened from this page, so that going back closes it and does not leave. */
let hasWayBack = false;

/** The address decides what is shown, so that Back, reload and a link all work alike. */
function followAddress() {
  const view = viewAt(location.hash);
  if (view) return show(view);
  dialog.close();
  const target = document.getElementById(location.hash.slice(1));
  if (target instanceof HTMLDetailsElement) target.open = true;
}

window.addEventListener("hashchange", () => {
  hasWayBack = true;
  followAddress();
  rememberFolds();
});
dialog.addEventListener("close", () => {
  if (dialog.open || !viewAt(location.hash)) return;
  if (hasWayBack) history.back();
  else history.replaceState(history.state, "", location.pathname + location.search);
});
byId("viewer-close").addEventListener("click", () => dialog.close());

document.addEventListener("click", ({ target }) => {
  const cell = target instanceof Element ? target.closest("button[data-arm]") : null;
  const row = cell?.closest("tr");
  if (!cell || !row) return;
  const [arm, { task, mistake }] = [Number(cell.getAttribute("data-arm")), row.dataset];
  const round = tellingRound(run.tasks[Number(task)], arm, mistake ? Number(mistake) : null);
  location.hash = round?.trials[arm]?.address ?? location.hash;
});

document.getElementById("filter")?.addEventListener("input", ({ target }) => {
  const wanted = /** @type {HTMLInputElement} */ (target).value.toLowerCase();
  for (const name of document.querySelectorAll("#tasks .grid tbody th")) {
    name.parentElement?.toggleAttribute("hidden", !name.textContent?.toLowerCase().includes(wanted));
  }
});

for (const [index, fold] of folds.entries()) {
  fold.open = history.state?.open[index] ?? fold.open;
  fold.addEventListener("toggle", rememberFolds);
}
followAddress();

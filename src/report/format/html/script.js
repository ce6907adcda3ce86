// @ts-check
// Opens a cell's trials. Text only ever enters the page as text nodes.

/**
 * @typedef {{ role: "check" | "mistake" | "source", title: string, truth: "true" | "false" | "unknown",
 *   because: string, matched: string | null }} Ruling
 * @typedef {{ kind: "context" | "user" | "agent" | "tool" | "gap", label: string, text: string, output?: string }} Step
 * @typedef {{ path: string, change: string, text: string | null }} ChangedFile
 * @typedef {{ figures: string[], remarks: string[], rulings: Ruling[], steps: Step[], files: ChangedFile[],
 *   omitted: number }} Detail
 * @typedef {{ id: string, outcome: "passed" | "failed" | "error", detail?: Detail }} Trial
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
 * @param {Step} step
 * @param {Marker} mark
 */
function stepRow({ kind, label, text, output }, mark) {
  const body = {
    context: () => [make("details", "", make("summary", "", "what the agent was given"), make("pre", "", text))],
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
 * @returns {Node[][]}
 */
function evidence(trial) {
  if (!trial) return [[make("p", "aside", "The run ended before this trial.")], [], []];
  const command = make("code", "", `dreamcheck show RUN ${trial.id}`);
  if (!trial.detail) return [[make("p", "aside", "This page had no room for its evidence. See ", command)], [], []];
  const { remarks, rulings, steps, files, omitted } = trial.detail;
  const mark = marker(trial.detail);
  const more = omitted ? `With ${omitted} more checks and files: ` : "In full: ";
  return [
    [...remarks.map((remark) => make("p", "", remark)), ...rulings.map(rulingRow)],
    steps.map((step) => stepRow(step, mark)),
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
  const sides = view.arms.map((arm, side) => {
    const trial = view.round.trials[arm];
    const outcome = make("b", `signed ${trial ? OUTCOME_TONES[trial.outcome] : "neutral"}`, trial?.outcome ?? "not run");
    const figures = make("small", "", trial?.detail?.figures.join(" · ") ?? "");
    const parts = evidence(trial).map((rows) => make("div", "", ...rows));
    return make("article", "", make("div", "heading", armName(view, side), outcome, figures), ...parts);
  });
  byId("viewer-pair").replaceChildren(...sides);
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
 * Shows an arm beside the one that it is compared with, at the first round in which they came out differently.
 * @param {Task} task
 * @param {number} arm
 */
function openTrials(task, arm) {
  const { compared } = run;
  const arms = compared ? [compared[0], arm === compared[0] ? compared[1] : arm] : [arm];
  const readable = task.rounds.filter(hasEvidence);
  const differing = readable.find((round) => new Set(arms.map((side) => round.trials[side]?.outcome)).size > 1);
  const view = { task, arms, round: differing ?? readable[0] ?? task.rounds[0] };
  byId("viewer-task").textContent = task.name;
  byId("viewer-prompts").replaceChildren(...task.prompts.map((prompt) => make("blockquote", "", prompt)));
  byId("viewer-unlisted").textContent = [
    readable.length < task.rounds.length ? "A dashed round has no evidence on this page." : "",
    task.unlisted ? `${task.unlisted} more are not listed.` : "",
  ].join(" ");
  showRounds(view);
  showPair(view);
  dialog.showModal();
  dialog.scrollTop = 0;
  /** @type {HTMLElement} */ (dialog.querySelector("input:checked")).focus();
}

document.addEventListener("click", ({ target }) => {
  const cell = target instanceof Element ? target.closest("[data-arm]") : null;
  const row = cell?.closest("[data-task]");
  if (cell && row) openTrials(run.tasks[Number(row.getAttribute("data-task"))], Number(cell.getAttribute("data-arm")));
});
byId("viewer-close").addEventListener("click", () => dialog.close());

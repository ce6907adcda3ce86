// @ts-check
// Uses reports as a reader would. tests/cli/html.rs makes the runs, and names their pages in the environment.
import assert from "node:assert/strict";
import { after, test } from "node:test";
import { pathToFileURL } from "node:url";
import { DESKTOP, PHONE, launch } from "./chromium.js";

/** @typedef {import("playwright-core").Page} Page */

const browser = await launch();
after(() => browser.close());

/**
 * A test of one page, which also fails on any script error, broken policy, alert or request.
 * @param {string} title
 * @param {"PLAIN" | "HOSTILE" | "LARGE" | "BROKEN"} name
 * @param {(page: Page) => Promise<void>} use
 */
function onPage(title, name, use) {
  test(title, async () => {
    const address = pathToFileURL(process.env[name] ?? assert.fail(`${name} names no page`)).href;
    const page = await browser.newPage({ viewport: DESKTOP, offline: true });
    /** @type {string[]} */
    const trouble = [];
    page.on("pageerror", (error) => trouble.push(error.message));
    page.on("console", (message) => trouble.push(message.text()));
    page.on("dialog", (dialog) => (trouble.push(dialog.message()), dialog.dismiss()));
    page.on("request", (request) => request.url().split("#")[0] === address || trouble.push(request.url()));
    await page.goto(address);
    await use(page);
    assert.deepEqual(trouble, []);
    await page.close();
  });
}

/** @type {(page: Page, selector: string) => Promise<string[]>} */
const texts = (page, selector) => page.locator(selector).allTextContents();

/** @type {(page: Page, link: import("playwright-core").Locator) => Promise<void>} */
async function open(page, link) {
  await link.click();
  await page.locator("dialog").waitFor();
}

onPage("a cell opens old beside reviewed, with the deciding text marked", "PLAIN", async (page) => {
  await open(page, page.locator("#tasks button").first());
  assert.deepEqual(await texts(page, ".heading h3, .heading b"), ["old", "failed", "reviewed", "passed"]);
  // Each answer names both regions, but only the commands decided anything.
  assert.deepEqual(await texts(page, "article:first-child .step mark.bad"), ["us-east-1"]);
  assert.deepEqual(await texts(page, "article:last-child .step mark.good"), ["eu-west-1"]);
  const [old, reviewed] = await Promise.all([0, 1].map((side) => page.locator("article").nth(side).boundingBox()));
  assert.ok(old && reviewed && old.y === reviewed.y && old.x + old.width <= reviewed.x);

  await page.getByRole("radio", { name: "3: old failed, reviewed passed" }).click();
  assert.match(await page.locator("article").last().innerText(), /dreamcheck show RUN deploy\/reviewed\/3/);
  await page.getByRole("button", { name: "Close" }).click();
  assert.ok(await page.locator("dialog").isHidden());
});

onPage("the keyboard alone reaches a cell, steps through its rounds and comes back", "PLAIN", async (page) => {
  const focusedCell = page.locator("#tasks button:focus");
  for (let presses = 0; (await focusedCell.count()) === 0; presses++) {
    assert.ok(presses < 20, "Tab never reached the grid");
    await page.keyboard.press("Tab");
  }
  await page.keyboard.press("Enter");
  await page.locator("dialog").waitFor();
  await page.keyboard.press("ArrowRight");
  assert.match(await page.locator("article").first().innerText(), /deploy\/old\/2/);
  await page.keyboard.press("Escape");
  assert.ok(await page.locator("dialog").isHidden());
  assert.equal(await focusedCell.count(), 1);
});

onPage("a mistake leads to its task's trials, and a review unfolds", "PLAIN", async (page) => {
  await page.getByText("Later rounds").click();
  await page.getByText("Round 2", { exact: true }).click();
  assert.ok(await page.locator("#reviews blockquote").nth(1).isVisible());
  await open(page, page.locator("#mistakes button").first());
  assert.deepEqual(await texts(page, "#viewer-task, .ruling > .bad"), ["deploy", "check failed", "mistake made"]);
});

onPage("it follows the reader's colour scheme", "PLAIN", async (page) => {
  const paper = () => page.evaluate(() => getComputedStyle(document.documentElement).backgroundColor);
  const light = await paper();
  await page.emulateMedia({ colorScheme: "dark" });
  assert.notEqual(await paper(), light);
});

for (const name of /** @type {const} */ (["PLAIN", "HOSTILE", "LARGE", "BROKEN"])) {
  onPage(`nothing is wider than a phone: ${name}`, name, async (page) => {
    await page.setViewportSize(PHONE);
    /** @param {string} selector */
    const overflow = (selector) => page.locator(selector).evaluate((box) => box.scrollWidth - box.clientWidth);
    assert.equal(await overflow("html"), 0);
    await open(page, page.locator("#tasks button").first());
    assert.equal(await overflow("dialog"), 0);
  });
}

onPage("markup in names, notes and answers stays text, and arms can be swapped", "HOSTILE", async (page) => {
  await open(page, page.locator("#tasks button").first());
  for (const place of ["#tasks", "#reviews ins", "#reviews blockquote", "#viewer-task", "article:last-child"]) {
    assert.match((await texts(page, place)).join(), /<img src=x onerror=alert\(1\)>/, place);
  }
  assert.match(await page.locator("article").last().innerText(), /<\/script><script>alert\(2\)/);
  assert.equal(await page.locator("img").count(), 0);
  assert.equal(await page.locator("script").count(), 2);

  await page.getByLabel("Second arm").selectOption({ index: 2 });
  assert.deepEqual(await texts(page, ".heading b"), ["failed", "failed"]);
});

onPage("with 10,000 trials the page stays small, and says where the rest are", "LARGE", async (page) => {
  assert.ok((await page.locator("*").count()) < 2000);
  await open(page, page.locator("#tasks button").last());
  assert.equal(await page.locator("article .step").count(), 2);
  await page.locator(".brief").last().click();
  assert.match(await page.locator("article").first().innerText(), /no room .* dreamcheck show RUN task-9\/old\/1\.100/);
});

onPage("a trial has an address, which reload keeps and Back leaves", "PLAIN", async (page) => {
  await page.getByText("Later rounds").click();
  await open(page, page.locator("#tasks button").first());
  await page.getByRole("radio", { name: "3: old failed" }).click();
  assert.match(page.url(), /#trial=deploy%2Freviewed%2F3$/);
  await page.reload();
  assert.match(await page.locator("article").last().innerText(), /deploy\/reviewed\/3/);
  await page.goBack();
  await page.locator("dialog").waitFor({ state: "hidden" });
  assert.match(page.url(), /report\.html$/);
  assert.ok(await page.getByText("Round 2", { exact: true }).isVisible());

  await page.goForward();
  await page.getByRole("link", { name: "what changed in its notes" }).click();
  await page.locator("details:target[open]").waitFor();
  assert.match(await page.locator(":target").innerText(), /Round 3.*We have moved/s);
});

onPage("one click leads from a broken task to its changed line", "BROKEN", async (page) => {
  await page.setViewportSize(PHONE);
  await page.locator("#tasks").getByRole("link", { name: "worse: passes less" }).click();
  assert.match(await page.locator(":target ins").first().innerText(), /semicolon/);
  await open(page, page.getByRole("link", { name: "Read the trials" }));
  assert.deepEqual(await texts(page, "#viewer-task, .heading b"), ["export", "passed", "failed"]);
});

onPage("a mistake's cell opens the round that made it", "BROKEN", async (page) => {
  await open(page, page.locator("#mistakes button", { hasText: "1/8" }));
  assert.match(page.url(), /reviewed%2F3$/);
});

onPage("a long grid can be filtered, and keeps its headings in view on a phone", "BROKEN", async (page) => {
  await page.setViewportSize(PHONE);
  await page.locator("#tasks .scrolls").evaluate((box) => (box.scrollIntoView(), box.scrollTo(0, box.scrollHeight)));
  const [heading, box] = await Promise.all(["thead", ".scrolls"].map((part) => page.locator(`#tasks ${part}`).boundingBox()));
  assert.ok(heading && box && Math.abs(heading.y - box.y) < 2 && heading.y >= 0);
  await page.getByLabel("Filter the tasks").fill("worse");
  assert.equal(await page.locator("#tasks tbody tr:visible").count(), 1);
});

for (const name of /** @type {const} */ (["PLAIN", "BROKEN"])) {
  onPage(`print has every column and every fold, and no open trial: ${name}`, name, async (page) => {
    await open(page, page.locator("#tasks button").first());
    await page.setViewportSize({ width: 700, height: 1000 });
    await page.emulateMedia({ media: "print" });
    const seen = await page.evaluate(() => ({
      hidden: [...document.querySelectorAll("main details > *")].filter((part) => !part.checkVisibility()).length,
      cutOff: [...document.querySelectorAll("main td")].filter((cell) => cell.getBoundingClientRect().right > 700).length,
      viewer: document.querySelector("dialog")?.checkVisibility(),
    }));
    assert.deepEqual(seen, { hidden: 0, cutOff: 0, viewer: false });
  });
}

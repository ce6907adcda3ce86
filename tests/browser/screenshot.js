// @ts-check
// Saves a picture of a report.
import { pathToFileURL } from "node:url";
import { parseArgs } from "node:util";
import { DESKTOP, PHONE, launch } from "./chromium.js";

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: { dark: { type: "boolean" }, phone: { type: "boolean" }, through: { type: "string" } },
});
if (positionals.length !== 2) {
  console.error("usage: node screenshot.js REPORT.html PICTURE.png [--dark] [--phone] [--through SECTION]");
  process.exit(2);
}

const [report, path] = positionals;
const viewport = values.phone ? PHONE : DESKTOP;
const browser = await launch();
try {
  const page = await browser.newPage({ viewport, deviceScaleFactor: 2, colorScheme: values.dark ? "dark" : "light" });
  await page.goto(pathToFileURL(report).href);
  const last = values.through ? await page.locator(`#${values.through}`).boundingBox() : null;
  const clip = last ? { x: 0, y: 0, width: viewport.width, height: last.y + last.height + 40 } : undefined;
  await page.screenshot({ path, fullPage: true, clip });
} finally {
  await browser.close();
}

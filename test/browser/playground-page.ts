import type { Browser, BrowserContextOptions, Locator, Page } from "playwright-core";
import { IS_FIREFOX } from "./browsers.ts";

const SCRAPE_TIMEOUT_MS = 15_000;

export interface PageOptions extends BrowserContextOptions {
  /** Runs in the page before its own script, to take away what another browser would lack. */
  prepare?: () => void;
}

/** The playground as its user sees it, in a browser profile of its own. */
export class PlaygroundPage {
  readonly page: Page;
  /** Uncaught errors, breaches of the content security policy, and requests to other origins. */
  readonly mishaps: string[] = [];

  static async open(browser: Browser, url: string, { prepare, ...options }: PageOptions = {}): Promise<PlaygroundPage> {
    const permissions = IS_FIREFOX ? [] : ["clipboard-read", "clipboard-write"];
    const context = await browser.newContext({ permissions, ...options });
    context.setDefaultTimeout(SCRAPE_TIMEOUT_MS);
    if (prepare) await context.addInitScript(prepare);
    const playground = new PlaygroundPage(await context.newPage(), url);
    await playground.page.goto(url);
    return playground;
  }

  private constructor(page: Page, url: string) {
    this.page = page;
    page.on("pageerror", (error) => this.mishaps.push(error.message));
    page.on("console", (message) => {
      if (/Content.Security.Policy|Trusted/i.test(message.text())) this.mishaps.push(message.text());
    });
    page.on("request", (request) => {
      if (!request.url().startsWith(`${url}/`)) this.mishaps.push(request.url());
    });
  }

  button(name: string): Locator {
    return this.page.getByRole("button", { name, exact: true });
  }

  editor(name: string): Locator {
    return this.page.getByRole("textbox", { name, exact: true });
  }

  /** Replaces an editor's text in one go, as pasting does. */
  async write(name: string, text: string): Promise<void> {
    await this.editor(name).press("ControlOrMeta+a");
    await this.page.keyboard.press("Delete");
    await this.page.keyboard.insertText(text);
  }

  /** The lines of an editor that are in the DOM: all of them, for a short text. */
  async read(name: string): Promise<string> {
    return (await this.editor(name).locator(".cm-line").allTextContents()).join("\n");
  }

  text(selector: string): Promise<string> {
    return this.page.locator(selector).innerText();
  }

  /** Resolves once the element shows the text. */
  shows(selector: string, text: string | RegExp): Promise<void> {
    return this.page.locator(selector, { hasText: text }).first().waitFor();
  }

  /** Resolves once the element no longer shows the text. */
  stopsShowing(selector: string, text: string | RegExp): Promise<void> {
    return this.page.locator(selector, { hasText: text }).waitFor({ state: "hidden" });
  }

  /** Resolves to the status that the run ends with. */
  async ending(): Promise<string> {
    await this.shows("#outcome .status", /Succeeded|Failed|Cancelled|No outcome/);
    return this.text("#outcome .status");
  }

  async run(code?: string): Promise<string> {
    if (code !== undefined) await this.write("Code", code);
    await this.button("Run").click();
    return this.ending();
  }

  async copyAsCurl(): Promise<string> {
    await this.button("Copy as curl").click();
    await this.button("Copied").waitFor();
    return this.page.evaluate(() => navigator.clipboard.readText());
  }

  /** By how many pixels the page can be scrolled sideways. */
  sidewaysOverflow(): Promise<number> {
    return this.page.evaluate(() => document.documentElement.scrollWidth - document.documentElement.clientWidth);
  }

  /** The accessible name of the element that has the focus. */
  focused(): Promise<string | undefined> {
    return this.page.evaluate(() => document.activeElement?.ariaLabel ?? document.activeElement?.textContent);
  }

  close(): Promise<void> {
    return this.page.context().close();
  }
}

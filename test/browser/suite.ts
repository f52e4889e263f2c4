import type { Browser, BrowserContextOptions } from "playwright-core";
import { afterAll, beforeAll, expect, onTestFinished } from "vitest";
import { type Env, type FnqProcess, startFnq } from "../harness/fnq.ts";
import { Cleanup } from "../harness/processes.ts";
import { Upstream } from "../harness/upstream.ts";
import { launchChromium } from "./chromium.ts";
import { PlaygroundPage } from "./playground-page.ts";

/** A `fnq dev`, a server that its functions may call, and a browser, for the tests of one file. */
export class Suite {
  fnq!: FnqProcess;
  upstream!: Upstream;
  #browser!: Browser;

  constructor(env: Env = {}) {
    const cleanup = new Cleanup();
    beforeAll(async () => {
      this.upstream = await Upstream.start(cleanup);
      [this.fnq, this.#browser] = await Promise.all([
        startFnq(cleanup, "dev", { EGRESS_ALLOWLIST: this.upstream.host, ...env }),
        launchChromium(cleanup),
      ]);
    });
    afterAll(() => cleanup.close());
  }

  /** Opens the page for one test, which fails if the page has any mishap. */
  async open(options?: BrowserContextOptions): Promise<PlaygroundPage> {
    const playground = await PlaygroundPage.open(this.#browser, this.fnq.url, options);
    onTestFinished(async () => {
      await playground.close();
      expect(playground.mishaps).toEqual([]);
    });
    return playground;
  }
}

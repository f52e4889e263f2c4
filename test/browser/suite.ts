import type { Browser } from "playwright-core";
import { afterAll, beforeAll, expect, onTestFinished } from "vitest";
import { type Env, type FnqProcess, startFnq } from "../harness/fnq.ts";
import { Cleanup } from "../harness/processes.ts";
import { FaultyProxy } from "../harness/proxy.ts";
import { Upstream } from "../harness/upstream.ts";
import { launchBrowser } from "./browsers.ts";
import { type PageOptions, PlaygroundPage } from "./playground-page.ts";

interface Network {
  /** Every connection is dropped, and so is each new one. */
  cut(): void;
  /** Connections stay open, and nothing comes back. */
  hang(): void;
  restore(): void;
}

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
        launchBrowser(cleanup),
      ]);
    });
    afterAll(() => cleanup.close());
  }

  /** Opens the page for one test, which fails if the page has any mishap. */
  async open(options?: PageOptions, url = this.fnq.url): Promise<PlaygroundPage> {
    const playground = await PlaygroundPage.open(this.#browser, url, options);
    onTestFinished(async () => {
      await playground.close();
      expect(playground.mishaps).toEqual([]);
    });
    return playground;
  }

  /** Opens the page through a network that the test can break. */
  async openThroughProxy(): Promise<[PlaygroundPage, Network]> {
    const cleanup = new Cleanup();
    onTestFinished(() => cleanup.close());
    const proxy = await FaultyProxy.start(cleanup, Number(new URL(this.fnq.url).port));
    const change = (passes: () => boolean): void => {
      proxy.passes = passes;
      proxy.cut();
    };
    const network: Network = {
      cut: () => change(() => (proxy.cut(), false)),
      hang: () => void (proxy.passes = () => false),
      restore: () => change(() => true),
    };
    return [await this.open({}, `http://127.0.0.1:${proxy.port}`), network];
  }
}

import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { type Browser, chromium, firefox } from "playwright-core";
import type { Cleanup } from "../harness/processes.ts";

export const IS_FIREFOX = process.env.TEST_BROWSER === "firefox";

/** `variable` may hold the path. Otherwise the first of `names` on PATH is used. */
function executablePath(variable: string, names: string[]): string {
  const folders = (process.env.PATH ?? "").split(delimiter);
  const candidates = names.flatMap((name) => folders.map((folder) => join(folder, name)));
  const path = process.env[variable] || candidates.find((candidate) => existsSync(candidate));
  if (!path) throw new Error(`The browser tests need ${names[0]} on PATH, or its path in ${variable}.`);
  return path;
}

const launchChromium = (): Promise<Browser> =>
  chromium.launch({
    executablePath: executablePath("CHROMIUM", ["chromium", "chromium-browser", "google-chrome"]),
    args: [
      "--disable-gpu",
      "--disable-quic",
      "--disable-background-networking",
      "--disable-component-update",
      "--disable-sync",
      "--no-proxy-server",
      "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    ],
  });

/**
 * This channel drives an ordinary Firefox through WebDriver BiDi, where the default needs Playwright's own build.
 * Playwright is pinned, because from 1.65 it sends a command that Firefox ESR 153 does not know.
 */
const launchFirefox = (): Promise<Browser> =>
  firefox.launch({
    channel: "moz-firefox",
    executablePath: executablePath("FIREFOX", ["firefox", "firefox-esr"]),
    firefoxUserPrefs: {
      "network.dns.disabled": true,
      "network.proxy.type": 0,
      "network.trr.mode": 5,
      "dom.events.testing.asyncClipboard": true,
    },
  });

/** The machine's own browser, told to keep off the network. */
export async function launchBrowser(cleanup: Cleanup): Promise<Browser> {
  const browser = await (IS_FIREFOX ? launchFirefox() : launchChromium());
  cleanup.add(() => browser.close());
  return browser;
}

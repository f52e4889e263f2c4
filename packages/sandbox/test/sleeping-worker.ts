// Starts a Python run that sleeps, and prints a line once it has.
import { Stop } from "@fnq/engine";
import { readRunRequest } from "@fnq/requests";
import { readSettings } from "@fnq/settings";
import { Executor } from "../../executor/src/index.ts";

const settings = readSettings({ LOCAL_SANDBOX_ENABLED: "true", EGRESS_ALLOWLIST: "" });
const request = { language: "python", code: "import os, time\nif os.fork(): print('forked')\ntime.sleep(600)" };
const { spec, credentials } = readRunRequest(JSON.stringify(request), settings);
await new Executor(settings).execute(
  { tenant: "", spec, inputs: [], credentials },
  { stop: new Stop(), emit: () => console.log("started") },
);

#!/usr/bin/env -S node --
// Without the `--`, Node takes our --env-file for its own, even after the name of the script.
// The entry point of the published package. The cache covers only what is loaded after it is turned on.
import { enableCompileCache } from "node:module";

enableCompileCache();
void import("./main.ts");

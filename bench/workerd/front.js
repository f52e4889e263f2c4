// Runs a function in a dynamic worker. At /cached each distinct code keeps its worker, and so its state, between runs.
// At /fresh each run gets a new one. Neither has a queue, validation, or a limit on time.
const workerFor = (code) => ({
  compatibilityDate: "2026-12-01",
  globalOutbound: null,
  mainModule: "function.js",
  modules: {
    "function.js": `
      async function run(params, environmentVariables, console) {${code}\n}
      export default {
        async fetch(request) {
          const [{ params, env }, lines] = [await request.json(), []];
          const result = await run(params, env, { log: (...values) => lines.push(values.join(" ") + "\\n") });
          return Response.json({ status: "succeeded", result, stdout: lines.join("") });
        },
      };`,
  },
});

const names = new Map();

export default {
  async fetch(request, { loader }) {
    const body = await request.text();
    const { code } = JSON.parse(body);
    if (!names.has(code)) names.set(code, String(names.size));
    const isFresh = request.url.endsWith("/fresh");
    const worker = isFresh ? loader.load(workerFor(code)) : loader.get(names.get(code), () => workerFor(code));
    const answer = await worker.getEntrypoint().fetch("http://function/", { method: "POST", body });
    return new Response(await answer.text());
  },
};

declare module "esbuild-wasm/esm/browser.js" {
  export * from "esbuild-wasm";
}

export { Bundles, type BundleObserver, type BundleRequest } from "./bundles.ts";

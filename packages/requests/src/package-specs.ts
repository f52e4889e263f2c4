import type { Language } from "@fnq/protocol";

const PIP_CLAUSE = String.raw`(?:[<>]=?|[=!~]=) *[a-z\d][\w.*+!-]*`;
const PIP_SPEC = new RegExp(
  String.raw`^[a-z\d](?:[\w.-]*[a-z\d])?(?:\[[\w.-]+(?:, *[\w.-]+)*\])?(?: *${PIP_CLAUSE}(?: *, *${PIP_CLAUSE})*)?$`,
  "i",
);
const NPM_SPEC = /^(?:@[a-z\d][\w.-]*\/)?[a-z\d][\w.-]*(?:@[\w*^~<>=][\w.*^~<>=|+ -]*)?$/i;
/** Both installers read a name or a version that ends like this as a file's. */
const ARCHIVE = {
  python: /\.(?:whl|zip|tar|t[gblx]z|tar\.\w+)(?:\[.*)?$/i,
  javascript: /\.(?:tgz|tar|tar.gz)(?:@|$)/i,
};

/** Why a spec is not a name and versions from the registry. URLs, paths and options would reach past it. */
export function whyNotRegistrySpec(language: Language, spec: string): string | undefined {
  const isPython = language === "python";
  if ((isPython ? PIP_SPEC : NPM_SPEC).test(spec) && !(isPython ? ARCHIVE.python : ARCHIVE.javascript).test(spec))
    return undefined;
  return `is not ${isPython ? "a pip" : "an npm"} package from the registry, such as ${isPython ? "pandas==2.2.3" : "lodash@4"}`;
}

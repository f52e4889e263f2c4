// The outermost layer of the guest's script. The build splits the guest into CommonJS chunks, and this is their
// `require`. The chunks that many runs need are part of the script, which each isolate compiles once. The rest would
// make every isolate larger, so a context that needs one fetches its source from the runner.
import type { Enter } from "./channel.ts";

type Require = (name: string) => object;
export type Chunk = (exports: object, require: Require) => void;

interface Boot {
  enter: Enter;
  fetchChunk(name: string): Chunk;
}

const { create } = Object;

export function link(builtIn: (name: string) => Chunk | undefined, bootChunk: string): Enter {
  const loaded = create(null) as Record<string, object>;
  const load: Require = (name) => {
    if (loaded[name]) return loaded[name];
    const exports = create(null) as object;
    (builtIn(name) ?? boot.fetchChunk(name))(exports, load);
    return (loaded[name] = exports);
  };
  const boot = load(bootChunk) as Boot;
  return boot.enter;
}

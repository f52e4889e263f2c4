// The agent profile's subset of Intl, over the engine's own formatters.
import { chargeIntl } from "../isolate/external-memory.ts";

/** Each option, with its allowed values where they are few. */
type Allowed = Record<string, string[] | undefined>;

const full = chargeIntl(globalThis.Intl);

function checkOptions(formatter: string, allowed: Allowed, options: object | undefined): object {
  const given = Object.entries(options ?? {}).filter(([, value]) => value !== undefined);
  for (const [name, value] of given) {
    if (!Object.hasOwn(allowed, name)) {
      throw new RangeError(
        `Intl.${formatter} has no option "${name}" in agent functions. Allowed options: ${Object.keys(allowed).join(", ")}.`,
      );
    }
    if (allowed[name]?.includes(value as string) === false) {
      throw new RangeError(
        `Intl.${formatter} does not take ${name}: "${String(value)}". Allowed values: ${allowed[name].join(", ")}.`,
      );
    }
  }
  return Object.fromEntries(given);
}

interface Formatter {
  format(value: never): string;
  formatToParts(value: never): unknown[];
  resolvedOptions(): object;
}

function subset(name: "NumberFormat" | "DateTimeFormat", allowed: Allowed): Function {
  const formatters = new WeakMap<object, Formatter>();
  const inner = (instance: object): Formatter => {
    const formatter = formatters.get(instance);
    if (!formatter) throw new TypeError(`Not an Intl.${name}.`);
    return formatter;
  };
  // A function, as these may be called without `new`.
  function Subset(this: object, locale?: string | string[], options?: object): object {
    const instance = new.target ? this : (Object.create(Subset.prototype as object) as object);
    formatters.set(instance, Reflect.construct(full[name], [locale ?? "en", checkOptions(name, allowed, options)]));
    return instance;
  }
  Object.defineProperty(Subset, "name", { value: name });
  const methods: ThisType<object> & Record<string, unknown> = {
    get format() {
      const formatter = inner(this);
      return (value: never) => formatter.format(value);
    },
    formatToParts(value: never) {
      return inner(this).formatToParts(value);
    },
    resolvedOptions() {
      return inner(this).resolvedOptions();
    },
  };
  Object.defineProperties(Subset.prototype, Object.getOwnPropertyDescriptors(methods));
  return Subset;
}

export const Intl = {
  NumberFormat: subset("NumberFormat", {
    style: ["decimal", "currency", "percent"],
    currency: undefined,
    minimumFractionDigits: undefined,
    maximumFractionDigits: undefined,
  }),
  DateTimeFormat: subset("DateTimeFormat", { dateStyle: ["short", "medium", "long"] }),
};

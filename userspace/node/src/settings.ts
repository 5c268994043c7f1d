// SPDX-License-Identifier: MIT
// A bucket's settings, from an object to the command's options. libleaky checks what they say.

import { wrongType } from "./values.js";

type Value = string | number | boolean | undefined;

/**
 * The bucket options of leaky(1) in camel case, and in the order of a command line:
 * { rate: "10/s", burst: 5, maxActive: 4 }. An array repeats an option.
 */
export type Settings = Readonly<Record<string, Value | readonly Value[]>>;

// Any other number would be read as seconds or as octal, which is not what it means in Node.
const COUNT = /(burst|capacity|per-client|max-active|max-keys|reserve|group)$/;

function spell(name: string, value: unknown): string[] {
  const option = name.replace(/[A-Z]/g, (capital) => `-${capital.toLowerCase()}`);
  if (value === undefined || value === false) return [];
  if (value === true) return [option];
  if (typeof value === "string" || (typeof value === "number" && COUNT.test(option))) {
    return [`${option}=${value}`];
  }
  throw wrongType(name, "text as leaky(1) takes it, such as '10/s', '50ms' or '660'", value);
}

export function asOptions(settings: Settings | readonly Settings[]): string[] {
  return [settings].flat().flatMap((group: unknown) => {
    if (typeof group !== "object" || !group) throw wrongType("settings", "an object", group);
    return Object.entries(group).flatMap(([name, values]: [string, unknown]) =>
      [values].flat().flatMap((value) => spell(name, value)));
  });
}

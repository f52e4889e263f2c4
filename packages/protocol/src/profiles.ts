export const PROFILES = ["workflow", "tool", "agent"] as const;
export type Profile = (typeof PROFILES)[number];

export const LANGUAGES = ["javascript", "python"] as const;
export type Language = (typeof LANGUAGES)[number];

/** Block names ignore case, spaces and dots. Two names are one block when their keys are equal. */
export function blockKey(name: string): string {
  return name.normalize().toLowerCase().replaceAll(/[\s.]/g, "");
}

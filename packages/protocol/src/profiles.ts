export const PROFILES = ["workflow", "tool", "agent"] as const;
export type Profile = (typeof PROFILES)[number];

export const LANGUAGES = ["javascript", "typescript", "python"] as const;
export type Language = (typeof LANGUAGES)[number];

/** Block names ignore case, spaces and dots. Two names are one block when their keys are equal. */
export function blockKey(name: string): string {
  // A capital sigma has two lower cases, and the one that it gets depends on the spaces and dots after it.
  return name.normalize().toLowerCase().replaceAll("ς", "σ").replaceAll(/[\s.]/g, "");
}

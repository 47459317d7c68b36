import { UserError } from "../base/errors.ts";

/** Raise it for any change that an older Holdfast would misread. A new optional field is not one. */
export const FORMAT = 1;

export function newerFormat(place: string, found: number | string): UserError {
  return new UserError(`${place} has format ${found}, and this Holdfast reads format ${FORMAT} at most`, {
    hint: "A newer Holdfast wrote it. Upgrade this one; nothing was changed.",
  });
}

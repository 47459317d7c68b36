export const COMMITTER = "Holdfast";
const EMAIL = "holdfast@localhost";

/** For the commits that the daemon makes, on a machine where git may know nobody. */
export const AS_HOLDFAST = {
  GIT_AUTHOR_NAME: COMMITTER,
  GIT_AUTHOR_EMAIL: EMAIL,
  GIT_COMMITTER_NAME: COMMITTER,
  GIT_COMMITTER_EMAIL: EMAIL,
};

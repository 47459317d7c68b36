import { destination, type Logger, pino, stdTimeFunctions } from "pino";

/** JSON lines on stderr, written at once so that a kill loses none. */
export function createLog(level = "info"): Logger {
  const formatters = { level: (label: string) => ({ level: label }) };
  const stderr = destination({ fd: 2, sync: true });
  return pino({ level, formatters, base: null, timestamp: stdTimeFunctions.isoTime }, stderr);
}

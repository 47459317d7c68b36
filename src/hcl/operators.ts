import type { Operator } from "./ast.ts";
import { across, booleanOf, equal, numberOf, unknownFrom, type Value } from "./value.ts";

export function applyBinary(operator: Operator, left: Value, right: Value): Value {
  return across([left, right], ([a = null, b = null]) => {
    return binary(operator, a, b) ?? unknownFrom([a, b], `the result of ${operator} is not certain`);
  });
}

export function applyUnary(operator: "-" | "!", operand: Value): Value {
  return across([operand], ([value]) => {
    const truth = booleanOf(value);
    const amount = numberOf(value);
    if (operator === "!" && truth !== undefined) return !truth;
    // The engine has a negative zero, and prints it.
    if (operator === "-" && amount !== undefined && amount !== 0) return -amount;
    return unknownFrom([value], `the result of ${operator} is not certain`);
  });
}

function binary(operator: Operator, a: Value, b: Value): Value | undefined {
  if (operator === "==" || operator === "!=") {
    const same = equal(a, b);
    return same === undefined ? undefined : same === (operator === "==");
  }
  if (operator === "&&" || operator === "||") {
    const sides = [booleanOf(a), booleanOf(b)];
    const decisive = operator === "||";
    if (sides.includes(decisive)) return decisive;
    return sides.includes(undefined) ? undefined : !decisive;
  }
  const x = numberOf(a);
  const y = numberOf(b);
  if (x === undefined || y === undefined) return undefined;
  switch (operator) {
    case "<":
      return x < y;
    case "<=":
      return x <= y;
    case ">":
      return x > y;
    case ">=":
      return x >= y;
    default: {
      // Fractions are left to the engine, whose precision is higher.
      const result = { "+": x + y, "-": x - y, "*": x * y, "/": x / y, "%": x % y }[operator];
      const whole = [x, y, result].every(Number.isSafeInteger) && (operator !== "/" || x % y === 0);
      return whole && !Object.is(result, -0) ? result : undefined;
    }
  }
}

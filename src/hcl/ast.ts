/**
 * The syntax tree of HCL. Every node holds offsets into its file's text, and the text is kept, so an edit is a splice
 * and nothing is ever printed back from the tree.
 */
export interface HclFile {
  filename: string;
  text: string;
  /** With diagnostics, this is only what could be read around them. */
  body: Body;
  diagnostics: Diagnostic[];
}

export interface Diagnostic {
  file: string;
  /** Both count from 1. */
  line: number;
  column: number;
  message: string;
}

/** UTF-16 offsets: `text.slice(start, end)` is the node's source. */
export interface Span {
  start: number;
  end: number;
}

/** A block's body spans what lies between its braces. */
export interface Body extends Span {
  attributes: Attribute[];
  blocks: Block[];
}

export interface Attribute extends Span {
  name: string;
  value: Expression;
}

export interface Block extends Span {
  type: string;
  labels: string[];
  body: Body;
}

export type Expression =
  | Literal
  | NumberLiteral
  | Template
  | Variable
  | Traversal
  | Call
  | Tuple
  | ObjectConstructor
  | For
  | Conditional
  | Operation
  | Unary
  | Parentheses;

/** Also a quoted string or a heredoc that interpolates nothing. */
interface Literal extends Span {
  kind: "literal";
  value: string | boolean | null;
}

export interface NumberLiteral extends Span {
  kind: "number";
  /** As written: HCL's numbers are more precise than JavaScript's. */
  digits: string;
}

interface Template extends Span {
  kind: "template";
  parts: TemplatePart[];
}

/** Text has its escapes, strip markers and heredoc indentation already applied. */
export type TemplatePart = string | Expression | IfDirective | ForDirective;

interface IfDirective {
  kind: "if-directive";
  condition: Expression;
  whenTrue: TemplatePart[];
  whenFalse: TemplatePart[];
}

interface ForDirective extends Loop {
  kind: "for-directive";
  parts: TemplatePart[];
}

interface Variable extends Span {
  kind: "variable";
  name: string;
}

/** `source.a[0].b`, flat, so that a long chain is not a deep tree. */
interface Traversal extends Span {
  kind: "traversal";
  source: Expression;
  steps: Step[];
}

export type Step =
  | { kind: "member"; name: string }
  /** `legacy` is the spelling `.0`. */
  | { kind: "index"; key: Expression; legacy: boolean }
  /** `[*]` applies all later steps to each element; the `legacy` `.*` only those spelled with a dot. */
  | { kind: "splat"; legacy: boolean };

export interface Call extends Span {
  kind: "call";
  /** With its namespace, if any: `provider::aws::arn_parse`. */
  name: string;
  args: Expression[];
  /** Whether the last argument is followed by `...`. */
  expands: boolean;
}

export interface Tuple extends Span {
  kind: "tuple";
  items: Expression[];
}

export interface ObjectConstructor extends Span {
  kind: "object";
  items: ObjectItem[];
}

export interface ObjectItem {
  /** A bare name is read as the string literal that it stands for. */
  key: Expression;
  bare: boolean;
  value: Expression;
}

export interface Loop {
  keyName: string | undefined;
  valueName: string;
  collection: Expression;
}

export interface For extends Span, Loop {
  kind: "for";
  /** Present when the result is an object. */
  key: Expression | undefined;
  value: Expression;
  grouped: boolean;
  condition: Expression | undefined;
}

interface Conditional extends Span {
  kind: "conditional";
  condition: Expression;
  whenTrue: Expression;
  whenFalse: Expression;
}

export type Operator = "||" | "&&" | "==" | "!=" | "<" | "<=" | ">" | ">=" | "+" | "-" | "*" | "/" | "%";

/** A run of operators of one precedence, applied from the left. Flat, so that a long chain is not a deep tree. */
export interface Operation extends Span {
  kind: "operation";
  first: Expression;
  rest: { operator: Operator; operand: Expression }[];
}

interface Unary extends Span {
  kind: "unary";
  operator: "-" | "!";
  operand: Expression;
}

interface Parentheses extends Span {
  kind: "parentheses";
  inner: Expression;
}

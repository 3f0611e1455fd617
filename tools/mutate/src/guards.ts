import { createRequire } from 'node:module';
import type TypeScript from 'typescript';

// The compiler cannot be bundled: it needs to know its own path.
const ts = createRequire(import.meta.url)('typescript') as typeof TypeScript;

/** Offsets in a file. */
export interface Span {
  start: number;
  end: number;
}

const { SyntaxKind } = ts;
const DECIDING_OPERATORS = new Set([
  SyntaxKind.EqualsEqualsEqualsToken,
  SyntaxKind.ExclamationEqualsEqualsToken,
  SyntaxKind.LessThanToken,
  SyntaxKind.LessThanEqualsToken,
  SyntaxKind.GreaterThanToken,
  SyntaxKind.GreaterThanEqualsToken,
  SyntaxKind.AmpersandAmpersandToken,
  SyntaxKind.BarBarToken,
]);
/** These change a condition or an operator wherever they apply: also a `case`, a `??` and a `!`. */
const DECIDING_MUTATORS = new Set(['ConditionalExpression', 'EqualityOperator', 'LogicalOperator', 'BooleanLiteral']);

export interface Mutation extends Span {
  mutatorName: string;
}

/**
 * A mutant is in a guard if it changes a condition, a comparison, a logical operator or an early return, or
 * anything inside one.
 */
export function guardTest(source: TypeScript.SourceFile): (mutation: Mutation) => boolean {
  const spans: Span[] = [];
  const visit = (node: TypeScript.Node): void => {
    if (isGuard(node)) spans.push({ start: node.getStart(source), end: node.end });
    node.forEachChild(visit);
  };
  source.forEachChild(visit);
  return ({ mutatorName, start, end }) =>
    DECIDING_MUTATORS.has(mutatorName) || spans.some((span) => span.start <= start && end <= span.end);
}

export function parse(text: string): TypeScript.SourceFile {
  return ts.createSourceFile('source.ts', text, ts.ScriptTarget.Latest, true);
}

function isGuard(node: TypeScript.Node): boolean {
  const { parent } = node;
  if (ts.isBinaryExpression(node) && DECIDING_OPERATORS.has(node.operatorToken.kind)) return true;
  if (ts.isConditionalExpression(parent)) return node === parent.condition;
  if ((ts.isIfStatement(parent) || ts.isWhileStatement(parent)) && node === parent.expression) return true;
  // Stryker takes away a return by emptying the block around it.
  return ts.isBlock(node) ? node.statements.some(isEarlyReturn) : isEarlyReturn(node);
}

/** Any `return` but the one that is its function's last statement. */
function isEarlyReturn(node: TypeScript.Node): boolean {
  return ts.isReturnStatement(node) && !(ts.isBlock(node.parent) && ts.isFunctionLike(node.parent.parent));
}

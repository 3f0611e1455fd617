import { isValues, type Values } from '@belay/values';
import * as z from 'zod';
import { unknownField, type Loss, type Note } from './conversion';

/** Whether a Kustomization has yet to substitute a variable in this. */
export function hasVariable(value: unknown): boolean {
  return typeof value === 'string' && value.includes('${');
}

export function valueAt(root: unknown, path: string): unknown {
  return path
    .split('.')
    .reduce((value, key) => (isValues(value) && Object.hasOwn(value, key) ? value[key] : undefined), root);
}

/** Reads a HelmRelease's spec, and remembers what was read, so that every other field can be named. */
export class SpecReader {
  readonly losses: Loss[] = [];
  readonly notes: Note[] = [];
  private readonly read = new Set<string>();

  constructor(private readonly spec: Values) {}

  /** The field as it is, for one that is only copied. To the API server a null is an absent field. */
  copy(path: string): unknown {
    this.read.add(path);
    return valueAt(this.spec, path) ?? undefined;
  }

  has(path: string): boolean {
    return (valueAt(this.spec, path) ?? undefined) !== undefined;
  }

  /** The field, for one that decides what is written. One that does not fit is a loss, and counts as absent. */
  parse<T>(path: string, schema: z.ZodType<T>): T | undefined {
    const value = this.copy(path);
    const parsed = schema.optional().safeParse(value);
    if (parsed.success) return parsed.data;
    if (hasVariable(value)) this.lose(path, 'It holds a variable, and was converted as if it were unset.', 'Variable');
    else this.lose(path, 'Flux would refuse this value. It was converted as if it were unset.', 'Invalid');
    return undefined;
  }

  flag(path: string): boolean {
    return this.parse(path, z.boolean()) ?? false;
  }

  /** To Flux an empty string is an unset one. */
  text(path: string): string | undefined {
    return this.parse(path, z.string()) || undefined;
  }

  oneOf<const T extends string>(path: string, ...choices: [T, ...T[]]): T | undefined {
    return this.parse(path, z.enum(choices));
  }

  lose(path: string, message: string, type: Loss['type'] = 'Unsupported'): void {
    const field = `spec.${path}`;
    if (!this.losses.some((loss) => loss.field === field)) this.losses.push({ type, field, message });
  }

  loseUnknown(path: string): void {
    const { type, message } = unknownField(path);
    this.lose(path, message, type);
  }

  note(type: Note['type'], path: string, message: string): void {
    this.notes.push({ type, field: `spec.${path}`, message });
  }

  /** Records a loss for each field that nothing has read. */
  loseUnread(fields: Values = this.spec, prefix = ''): void {
    for (const [key, value] of Object.entries(fields)) {
      const path = prefix + key;
      if (value === null || (this.read.has(path) && !key.includes('.'))) continue;
      const isParent = [...this.read].some((each) => each.startsWith(`${path}.`));
      if (!isParent || key.includes('.')) this.loseUnknown(path);
      else if (isValues(value)) this.loseUnread(value, `${path}.`);
      else this.lose(path, 'It must be a map, and was left out.', hasVariable(value) ? 'Variable' : 'Invalid');
    }
  }
}

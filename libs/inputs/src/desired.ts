import type { HeldInput } from '@belay/api';
import type { Chart } from '@belay/charts';
import type { Failure } from '@belay/releases';
import type { ValuesSource } from '@belay/values';

/** All that a revision is made from. */
export interface Inputs {
  chart: Chart;
  /** A hash of `spec.chart`. */
  source: string;
  /** Reads the sources of the values. Throws if one has changed meanwhile. */
  values: () => Promise<ValuesSource[]>;
  digest: string;
}

/** What a Release asks for today, or why that cannot be deployed. */
export interface Desired {
  /** Absent if they are unavailable or held back. */
  inputs?: Inputs;
  /** The digest of the inputs. While the source is down, it is worked out with the chart that the record remembers. */
  digest?: string;
  /** Why the inputs are unavailable, or could not be checked again. */
  problem?: InputProblem;
  /** The source is being asked, or has failed, for what a deploy needs: a newer listing, or the archive. */
  awaited?: InputProblem;
  /** A fetch is under way, and its end enqueues the Release. */
  isFetching?: boolean;
  /** The changes that need acceptance, whether or not they have it. */
  held?: HeldInput[];
  /** The ids of the optional sources of values that exist. */
  optionalSources?: readonly string[];
  /** Known even if the values are unavailable, because a terminating owner waits to learn it. */
  chartName?: string;
  /** When the chart's source is next asked. */
  nextAt: number;
}

export interface InputProblem extends Failure {
  /** Trying again does not help. */
  permanent: boolean;
  /** It cannot hide a change from a Release that is in sync. */
  harmless?: boolean;
  /** The inputs can be read, and Belay holds them back. */
  isHold?: boolean;
  /** The artifact has gone or changed since its Flux source was read. */
  isOutdated?: boolean;
}

export function chartUnavailable(
  message: string,
  how: Pick<InputProblem, 'permanent' | 'harmless' | 'isOutdated'>,
): InputProblem {
  return { reason: 'ChartUnavailable', cause: { type: 'ChartUnavailable' }, message, ...how };
}

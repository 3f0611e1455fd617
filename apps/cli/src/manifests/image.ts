import { InvalidArgumentError } from 'commander';

/** The chart's `image` values. Without a tag, the chart takes Belay's version. */
export interface Image {
  repository: string;
  tag: string;
  digest: string;
}

const REFERENCE =
  /^((?:[\w.-]+:\d+\/)?[a-z\d][\w.-]*(?:\/[a-z\d][\w.-]*)*)(?::(\w[\w.-]{0,127}))?(?:@(sha256:[\da-f]{64}))?$/;

/** Parses `--image`. A reference that matches has no character that helm's --set would read as syntax. */
export function parseImage(reference: string): Image {
  const [, repository, tag = '', digest = ''] = REFERENCE.exec(reference) ?? [];
  if (repository) return { repository, tag, digest };
  throw new InvalidArgumentError(
    'It must be REPOSITORY, REPOSITORY:TAG or REPOSITORY@sha256:DIGEST, such as registry.example.com/belay:1.0.0.',
  );
}

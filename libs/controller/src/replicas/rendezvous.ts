import { hash } from 'node:crypto';

/** Rendezvous hashing: everybody picks the same member for a key, and only a leaver's keys move. */
export function pickOwner(members: readonly string[], key: string): string | undefined {
  if (members.length < 2) return members[0];
  const scored = members.map((member) => ({ member, score: hash('sha256', `${member}\n${key}`) }));
  return scored.reduce((best, next) => (next.score > best.score ? next : best)).member;
}

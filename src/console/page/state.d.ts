// What /state returns. src/console/state.rs writes it. Times are Unix times, and durations are in
// milliseconds unless their names say otherwise.

export interface State {
  now: number;
  info: Record<string, string | undefined>;
  history: Point[];
  /** Null for a user who may not run SLOWLOG GET. */
  slowLog: { time: number; micros: number; command: string; keys: string[]; client: string }[] | null;
  /** Null for a user who may not run DIAGNOSE. */
  samples: Samples | null;
}

/** One second, whose `time` is in seconds. */
export interface Point {
  time: number;
  commands: number;
  hits: number;
  misses: number;
  evictions: number;
  expiries: number;
  /** The median and the 99th percentile. */
  micros: [number, number] | null;
  memory: number;
  clients: number;
}

export interface Samples {
  findings: { kind: string; title: string; evidence: string; remedy: string; firstSeen: number; endedAt: number | null }[];
  hotKeys: (Key & { rate: number; hitRate: number | null; exists: boolean; ttl: number | null })[];
  bigKeys: (Key & { type: string; bytes: number })[];
  prefixes: { name: string | null; depth: number; keys: number; bytes: number; withoutTtl: number; rate: number; hitRate: number | null }[];
  bytes: number;
  /** The keys have changed much since they were counted. */
  isCounting: boolean;
  expiries: { hour: number[]; day: number[] };
}

export interface Key {
  name: string;
  database: number;
}

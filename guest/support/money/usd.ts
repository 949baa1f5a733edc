/** US dollars with two decimals, and more where a small amount needs them. Only zero reads as zero. */
export function formatUsd(usd: number): string {
  if (usd >= 1 || usd <= 0) return `$${usd.toFixed(2).replace(/\B(?=(\d{3})+\.)/g, ",")}`;
  const decimals = Math.min(Math.max(4, 1 - Math.floor(Math.log10(usd))), 12);
  return `$${usd.toFixed(decimals).replace(/(?<=\.\d\d+?)0+$/, "")}`;
}

/** A sum without the noise of binary fractions. */
export function addUsd(a: number = 0, b: number = 0): number {
  return Math.round((a + b) * 1e9) / 1e9;
}

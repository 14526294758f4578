/** Whether `work` has settled within the time, which is real whatever the clock of a system says. */
export async function settlesIn(ms: number, work: Promise<unknown>): Promise<boolean> {
  let timer: NodeJS.Timeout | undefined;
  const late = new Promise<boolean>((resolve) => {
    timer = setTimeout(resolve, ms, false);
  });
  return Promise.race([Promise.allSettled([work]).then(() => true), late]).finally(() => clearTimeout(timer));
}

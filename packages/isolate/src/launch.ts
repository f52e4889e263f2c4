// What a runner process and the code that starts it agree on. This loads no library.

/** The descriptor of the runner's socket to its worker. */
export const CHANNEL_FD = 3;
/** The argument that tells a runner not to confine itself. */
export const UNCONFINED = "--unconfined";
/** The exit status of a runner that could not confine itself. */
export const CANNOT_CONFINE = 78;
/** Node's threads for slow calls, such as compression. */
export const SLOW_CALL_THREADS = 64;

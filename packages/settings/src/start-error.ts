/** Something that the operator has to put right before fnq can start. The message is one line. */
export class StartError extends Error {
  override readonly name = "StartError";
}

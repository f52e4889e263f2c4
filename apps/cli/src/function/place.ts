export { chooseBackend as placeFor } from "./choose-backend.ts";

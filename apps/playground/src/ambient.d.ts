// The build turns these files into their text.
declare module "*.fn.js" {
  const text: string;
  export default text;
}

declare module "*.fn.py" {
  const text: string;
  export default text;
}

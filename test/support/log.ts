const show = (fields, message) => console.error(message, fields);
const hide = process.env.REGATTA_TEST_LOG ? show : () => {};

/** Shows errors, and everything if REGATTA_TEST_LOG is set. */
export const testLog = { debug: hide, info: hide, warn: hide, error: show };

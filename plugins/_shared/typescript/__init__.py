"""Reading and running TypeScript, for the `judge.ts` judge and the settings loader."""

import { render } from 'preact';
import { takeTokenFromLink } from './api.ts';
import { App } from './app.tsx';

takeTokenFromLink();
// A new link pasted into this tab differs only in its fragment, which loads nothing.
addEventListener('hashchange', () => takeTokenFromLink() && location.reload());
render(<App />, document.body);

import { createRoot } from 'react-dom/client';
import { Desk } from './desk.tsx';
import { Support } from './support.tsx';

createRoot(document.body).render(location.search === '?desk' ? <Desk /> : <Support />);

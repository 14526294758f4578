export declare function loadCroner(): typeof import('croner');

import { agentProtocolSuite } from './agent-protocol-suite.ts';

agentProtocolSuite();

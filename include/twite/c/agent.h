/* Agents that learn by Q-learning. Part of <twite/twite.h>, which has the conventions. */
#ifndef TWITE_C_AGENT_H
#define TWITE_C_AGENT_H

#include "model.h"

#ifdef __cplusplus
extern "C" {
#endif

#ifdef __cplusplus
}
#endif

#endif /* TWITE_C_AGENT_H */

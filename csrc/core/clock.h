/* For reports and for pacing polls. No choice is ever made from it. */
#ifndef PK_CLOCK_H
#define PK_CLOCK_H

/* Since some fixed time. */
double pk_seconds(void);

#endif

/* Secrets are registered where they are made or read, and redacted from all output. */
#pragma once

/* All are safe on any thread. */
void secret_register(const char *secret);
const char *secret_redact(const char *text);
/* For other people's files and logs: also hides whatever only looks like a credential. */
const char *secret_mask(const char *text);

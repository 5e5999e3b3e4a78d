#ifndef WEFT_CLI_DOCTOR_PRINT_H
#define WEFT_CLI_DOCTOR_PRINT_H

void print_report_as_text(void);
void print_report_as_json(void);

#endif

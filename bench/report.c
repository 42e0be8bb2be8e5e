#include "bench/report.h"

#include <math.h>
#include <stdio.h>

void report_print(const struct figure *figures, size_t count, bool json)
{
    for (size_t i = 0; i < count; i++) {
        double value = figures[i].value;
        if (json)
            printf("%c\"%s\":%.15g", i ? ',' : '{', figures[i].name, value);
        else
            printf("%-32s %14.*f\n", figures[i].name, value < 1000 && value != floor(value) ? 2 : 0,
                   value);
    }
    if (json) puts("}");
    (void)fflush(stdout);
}

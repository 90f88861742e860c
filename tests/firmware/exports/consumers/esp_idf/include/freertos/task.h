#include "FreeRTOS.h"

typedef enum { eRunning } eTaskState;
typedef struct {
  void *pxStackBase;
} TaskStatus_t;

static inline void vTaskGetInfo(void *task, TaskStatus_t *status, int scans, eTaskState state) {
  status->pxStackBase = task || scans || state != eRunning ? NULL : __StackBottom;
}

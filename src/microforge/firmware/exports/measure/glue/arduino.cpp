/* The `measure` application on Arduino: `Serial`, and `micros`. */
#include <Arduino.h>
#if defined(USE_TINYUSB) && defined(ARDUINO_NRF52_ADAFRUIT)
#include <Adafruit_TinyUSB.h>
#endif

#include "model.h"
#include "sdk.h"

/* The configuration's `baud_rate` must be the same. USB ignores both. */
#ifndef MEASURE_BAUD_RATE
#define MEASURE_BAUD_RATE 115200
#endif

static size_t read_port(uint8_t *data, size_t most) {
  /* Sleeping lets USB, an idle task and the watchdog have their turn. */
  while (Serial.available() <= 0) {
    delay(1);
  }
  size_t count = 0;
  for (int value; count < most && (value = Serial.read()) >= 0;) {
    data[count++] = (uint8_t)value;
  }
  return count;
}

static void write_port(const uint8_t *data, size_t size) {
  /* Some cores take only one USB packet at a time, and none while the port is closed. */
  for (int idle_ms = 0; size && idle_ms < 250;) {
    const size_t wanted = size < 63 ? size : 63;
    const size_t count = Serial.write(data, wanted);
    if (count && count <= wanted) {
      data += count;
      size -= count;
      idle_ms = 0;
    } else {
      delay(1);
      idle_ms++;
    }
  }
  Serial.flush();
}

static uint32_t milliseconds() { return millis(); }

static uint32_t ticks() {
#ifdef ARDUINO_NRF52_ADAFRUIT
  /* This core's `micros` advances only with the RTOS's tick, or else wraps at 26 bits. */
  return DWT->CYCCNT;
#else
  return micros();
#endif
}

void setup() {
  Serial.begin(MEASURE_BAUD_RATE);
  struct sdk sdk = {};
  sdk.read = read_port;
  sdk.write = write_port;
  /* Many cores receive into a ring of 64 bytes, and drop what does not fit. */
  sdk.window_bytes = 40;
  sdk.ticks = ticks;
  sdk.milliseconds = milliseconds;
  sdk.ticks_hz = 1000000;
#ifdef F_CPU
  sdk.cpu_hz = F_CPU;
#endif
#ifdef ARDUINO_NRF52_ADAFRUIT
  dwt_enable();
  sdk.ticks_hz = F_CPU;
#endif
  /* Arduino does not say where the stack ends, so it is not measured. */
  measure_serve(&sdk);
}

void loop() {}

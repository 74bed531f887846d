// A lane for each device and priority that paused, right under the goodput.

defineChart('pauses', (charts, /** {lanes: PauseLane[], note: string} */ {lanes, note}) => {
  charts.addLanes({title: 'Pauses', note, kinds: [{label: 'paused', colour: 'purple'}],
    lanes: lanes.map((lane) => ({label: lane.label,
      spans: pauseSpans(lane).map(([from, to, share]) => ({from, to, share}))}))});
}, 20);

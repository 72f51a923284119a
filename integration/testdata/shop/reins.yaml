# The tools are those that the recorded replies call.
name: shop
model: {name: recorded}
tools:
  commands:
    - {name: get_country, run: [echo, Mexico], effect: read}
    - {name: get_product_name, run: [echo, Teapot], effect: read}
    - name: get_current_weather
      run: [echo, Sunny]
      effect: read
      parameters: {type: object, properties: {location: {type: string}}}
policy:
  paths: [policy]

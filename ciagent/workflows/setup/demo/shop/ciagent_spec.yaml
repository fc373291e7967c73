# The support agent of a made-up kettle shop.
agent: kettle-shop
kb: kb

queries:
  # Shipping
  - query: How much is standard shipping?
    reference: Standard shipping costs $6.50.
  - query: How long does express delivery take?
    reference: Express orders arrive in 1-2 business days.
  - query: How much do I need to spend to get free shipping?
    reference: Standard shipping is free on orders over $75.

  # Returns
  - query: How long do I have to return an unused kettle?
    reference: You have 30 days from delivery to return it.
  - query: What is the restocking fee on an opened item?
    reference: The restocking fee is 15%.
  - query: How long does a refund take?
    reference: A refund takes 5-7 business days once the item reaches us.

  # Products
  - query: What does the Heron cost?
    reference: The Heron costs $89.
  - query: How long is the warranty on the Wren?
    reference: The Wren has a warranty of 2 years.
  - query: Which address do I email for a warranty claim?
    reference: Write to warranty@kettles.example with your order number.

  # No hard fact answers these, so only a judge can grade them.
  - query: Does the warranty cover limescale?
    reference: No, limescale damage is not covered.
  - query: Can you ship to a post office box?
    reference: No, we do not ship to post office boxes.
